# neuromap-pyg --multirun hydra/launcher=slurm hydra.launcher.partition=NAME seed=0,1,2 ...
defaults:
  - submitit_slurm

gpus_per_node: 1
cpus_per_task: 4
mem_gb: 32
timeout_min: 240
max_num_timeout: 3  # a requeued job resumes where it was stopped
array_parallelism: 32
