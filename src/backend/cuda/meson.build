embedded = ['kernels/activation.h', 'kernels/function.h']
foreach name : ['access', 'all', 'frame', 'intrinsics', 'launch', 'lines', 'map', 'measure', 'numbers', 'product',
                'select', 'shapes', 'window']
  embedded += 'backend/cuda/kernels/' + name + '.h'
endforeach
embedded_files = []
foreach name : embedded
  embedded_files += files('../..' / name)
endforeach

cuda_sources = files('cache.c', 'compiler.c', 'constants.c', 'cuda.c', 'device.c', 'driver.c', 'graphs.c', 'hold.c',
  'ipc.c', 'lending.c', 'link.c', 'loading.c', 'lower.c', 'plan.c', 'planner.c', 'profile.c', 'proof.c', 'run.c', 'slots.c',
  'tuning.c', 'steps/ends.c', 'steps/lines.c', 'steps/map.c', 'steps/product.c', 'steps/window.c')
cuda_sources += custom_target('kernel-texts', output: 'kernel_texts.c', capture: true, depend_files: embedded_files,
  command: [find_program('embed'), meson.project_source_root() / 'src', embedded])
