# The package. A wheel installs it; otherwise it is complete in the build folder, for PYTHONPATH=build/python.
python.extension_module('_native',
  '../native/frames.c', '../native/model.c', '../native/module.c', '../native/tensors.c',
  dependencies: [abreast_dep, python.dependency(include_type: 'system')],
  link_args: '-Wl,--exclude-libs,ALL', install: wheel, subdir: 'abreast')
python.extension_module('_media', '../native/media.c',
  dependencies: [media_dep, python.dependency(include_type: 'system')],
  link_args: '-Wl,--exclude-libs,ALL', install: wheel, subdir: 'abreast')

package = ['__init__.py', '__main__.py', '_command.py', '_hub.py', '_images.py', '_media.pyi', '_model.py',
  '_native.pyi', '_watch.py', 'detections.py', 'detector.py', 'errors.py', 'py.typed', 'session.py']
if wheel
  python.install_sources(package, subdir: 'abreast', pure: false)
  # protobuf-c is linked in, and its licence asks for its notice.
  notice = '/usr/share/doc/libprotobuf-c1/copyright'
  if import('fs').exists(notice)
    python.install_sources(configure_file(input: notice, output: 'protobuf-c.txt', copy: true), subdir: 'abreast',
      pure: false)
  endif
else
  foreach name : package
    configure_file(input: name, output: name, copy: true)
  endforeach
  custom_target(output: 'abreast', input: command, command: ['ln', '-sfr', '@INPUT@', '@OUTPUT@'], build_by_default: true)
endif
