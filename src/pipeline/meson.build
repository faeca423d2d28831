pipeline_deps = [util_dep, dependency('yaml-0.1', version: '>=0.2', include_type: 'system')]
pipeline_dep = declare_dependency(dependencies: pipeline_deps,
  link_with: static_library('pipeline', 'assignment.c', 'findings.c', 'motion.c', 'record.c', 'tracker.c',
    'nvinfer/config.c', 'nvinfer/detections.c', 'nvinfer/keys.c', 'nvinfer/labels.c', 'nvinfer/preparation.c',
    'nvinfer/recipe.c', 'nvinfer/syntax.c',
    dependencies: pipeline_deps, gnu_symbol_visibility: 'hidden'))
