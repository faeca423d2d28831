executable('detect', 'detect.c', dependencies: abreast_dep)
if get_option('command')
  executable('track', 'track.c', dependencies: abreast_site_dep)
endif
