# The server.
server_deps = [front_dep, dependency('libuv', version: '>=1.43', include_type: 'system')]
server_sources = files('status.c')

subdir('config')
server_deps += [config_dep, cc.find_library('dl'), cc.find_library('rt')]
server_sources += [config_sources, files('regions/cuda.c', 'regions/regions.c', 'regions/system.c')]

subdir('models')
server_sources += [models_sources, files('request.c', 'service.c')]

subdir('grpc')
server_deps += grpc_dep
server_sources += grpc_sources

subdir('http')
server_deps += http_deps
server_sources += [http_sources, files('log.c', 'server.c')]

server_dep = declare_dependency(dependencies: server_deps,
  link_with: static_library('server', server_sources, dependencies: server_deps,
    implicit_include_directories: false)) # Or limits.h would hide the C library's.
