"""How kernels run: back ends, threads, custom ops and memory."""
