import runpy
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples" / "graph_unet.py"


def test_the_way_down_and_up_beats_a_plain_gcn_where_features_are_weak(device):
    main, arguments = runpy.run_path(str(SCRIPT))["main"], ["--epochs=40", f"--device={device}"]
    assert main(arguments) > main([*arguments, "--levels=0"]) + 0.05
