executable('abreast-probe', 'probe/device.c', 'probe/infer.c', 'probe/main.c', 'probe/ticks.c',
  include_directories: private_include, dependencies: [abreast_dep, cc.find_library('dl', required: false)])
