_target_: neuromap_pyg.experiments.build.karate_club
