format: 3
space_name: fx.yaml
space:
  description: ''
  base: yoga-n
  set:
    width: 0.03
    depth: 0.15
    image_size: 64
  vary:
    ghost_ratio:
      choices:
      - 1
      - 2
      low: null
      high: null
      step: null
      log: false
      when: {}
      high_by: {}
    neck.fusion:
      choices:
      - concat
      - iaff
      low: null
      high: null
      step: null
      log: false
      when: {}
      high_by: {}
  models: {}
  start: []
  parents: {}
  metric: ap
  objective: latency
data: nasx:demo
fingerprint: b8ecd67ad330fd5aa6af
contents: 436631a069a987ea535c
classes:
- '0'
- '1'
- '2'
- '3'
- '4'
- '5'
- '6'
- '7'
- '8'
- '9'
epochs: 2
default_epochs: null
batch_size: null
seed: 0
metric: ap
objective: latency
max_latency_ms: null
speedup: null
min_ap: null
max_parameters: null
max_macs: null
device_options:
  remote: null
  ssh_config: null
  runtime: null
  precision: null
  threads: null
  batch: null
  cuda_graph: null
  trtexec: null
  python: null
device:
  board:
    id: fefa291754f7d81166a7
    hostname: vm
    model: AMD EPYC
    l4t: null
    jetpack: null
    tensorrt: null
    onnxruntime: 1.32.0
    python: 3.11.7
    cores: 2
    memory_mb: 24102
    free_disk_mb: 70163
    power_mode: null
    clocks_locked: null
  runtime: onnxruntime
  version: 1.32.0
  precision: fp32
  threads: 1
  cuda_graph: false
  batch: 1
  qdq: false
  remote: null
manner:
  sampler: nasx
  stopping: true
  baselines:
  - mine
  finalists: null
  finalist_epochs: 3
  workers: null
  ray: null
  checkpoint_every: 30.0
  hang_after: 1800.0
versions:
  nasx: 0.3.0
  torch: 2.14.1
  timm: 1.0.32
trains_on: CPU, 1 thread
images:
  train: 600
  val: 100
near_copies:
  val: 0
missing_weights: []
usual_box: 0.140625
small_box: 0.10937500000000001
