vector_sources = files('qgemm.c', 'qelementwise.c', 'qwindow.c',
  'elementwise.c', 'gemm.c', 'cache.c', 'install.c', 'pixels.c', 'reduce.c', 'window.c', 'winograd.c')

# Optimising vectors of four registers any further takes the compiler minutes.
instruction_sets = {'portable16': ['-Wno-psabi', get_option('optimization') == '0' ? '-O0' : '-O1', '-g1']}
if host_machine.cpu_family() == 'x86_64'
  instruction_sets += {
    'avx2': ['-DABR_ISA_AVX2', '-mavx2', '-mfma', '-mf16c'],
    'avx512': ['-DABR_ISA_AVX512', '-mavx512f', '-mavx512vl', '-mavx512dq', '-mavx512bw', '-mfma'],
  }
elif host_machine.cpu_family() == 'aarch64'
  instruction_sets += {'neon': ['-DABR_ISA_NEON']}
endif

left_out = []
without = []
foreach name : ['avx512', 'portable16']
  if name not in get_option('wide_kernels')
    left_out += name
    without += '-DABR_WITHOUT_' + name.to_upper()
  endif
endforeach

dot_products = {'avx2': '-mavxvnni', 'avx512': '-mavx512vnni', 'neon': '-march=armv8.2-a+dotprod'}

# Only the multiply-adds that are written as such are fused, so that an element's result is the same in every loop.
kernel_libraries = [static_library('kernels', 'choose.c', 'reference.c', 'reference_quantized.c', 'winograd_method.c',
  c_args: ['-ffp-contract=off', without],
  include_directories: private_include, gnu_symbol_visibility: 'hidden')]
foreach name, flags : instruction_sets
  if name in left_out
    continue
  endif
  kernel_libraries += static_library('kernels-' + name, vector_sources, c_args: [flags, '-ffp-contract=off'],
    include_directories: private_include, gnu_symbol_visibility: 'hidden')
  if name in dot_products
    kernel_libraries += static_library('kernels-dot-' + name, 'qgemm.c', c_args: [flags, dot_products[name], '-DABR_DOT'],
      include_directories: private_include, gnu_symbol_visibility: 'hidden')
  endif
endforeach
