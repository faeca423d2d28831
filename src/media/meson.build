media_deps = [pipeline_dep]
foreach name, version : {
  'gstreamer-app-1.0': '>=1.20',
  'gstreamer-tag-1.0': '>=1.20',
  'gstreamer-video-1.0': '>=1.20',
  'cairo': '>=1.16',
  'pangocairo': '>=1.50',
}
  media_deps += dependency(name, version: version, include_type: 'system')
endforeach
media_dep = declare_dependency(dependencies: media_deps,
  link_with: static_library('media', 'bayer.c', 'canvas.c', 'picture.c', 'pinned.c', 'surface.c',
    dependencies: media_deps, gnu_symbol_visibility: 'hidden'))
