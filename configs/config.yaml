defaults:
  - _self_
  - dataset: null  # one data set, in place of the experiment's `datasets`
  - method: null  # one method, in place of the experiment's `methods`
  - model: null  # the encoder of the methods that have one
  - transform: null
  - experiment: quickstart
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

datasets: []
methods: []
seed: 0  # the first seed
seeds: 1  # how many, or a list
device: auto  # auto, cpu, cuda, cuda:1, ...
data_root: data  # holds planetoid/, amazon/, ogb/, ...; missing data sets are downloaded to it

output: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}  # name an earlier run's folder to resume it
pictures: true  # of the communities, for the first seed
export: false  # write communities.csv, .clu, .tree and .graphml; dataset=file always does
report_only: false  # run nothing: write the report on what `output` holds
report:
  title: Results
  curves: null
  reference: null

workers: 1  # processes that run cells side by side; 0 runs them in this one, for a debugger
threads: null  # of each worker; by default they share the cores
time_limit: null  # seconds that one fit may take
stop_after: null  # seconds after which the run stops and reports what it has

hydra:
  output_subdir: null  # config.yaml says it all, and replaces no earlier one
  run:
    dir: ${neuromap_pyg.expanduser:${output}}
  sweep:
    dir: ${neuromap_pyg.expanduser:${output}}
    subdir: jobs/${hydra.job.num}
  job:
    name: neuromap-pyg
  callbacks:
    report:
      _target_: neuromap_pyg.experiments.cli.SweepReport
  help:
    template: |
      Find and compare communities in graphs.

        neuromap-pyg                                        four methods on two small graphs
        neuromap-pyg dataset=file dataset.path=edges.csv    your own graph
        neuromap-pyg dataset=cora methods=[neuromap,leiden] seeds=5
        neuromap-pyg method=louvain method.resolution=2     any argument of a method
        neuromap-pyg experiment=lfr output=runs/lfr         the same command again resumes
        neuromap-pyg experiment=wide folder=graphs          Neuromap and its peers on .npz files

      == Choose with GROUP=NAME ==
      $APP_CONFIG_GROUPS
      == Set with KEY=VALUE ==
      $CONFIG
