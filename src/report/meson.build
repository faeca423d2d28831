report_deps = [util_dep]
report_dep = declare_dependency(dependencies: report_deps,
  link_with: static_library('report', 'chart.c', 'curve.c', 'prose.c', 'report.c', 'stages.c', 'table.c', 'verdict.c',
    dependencies: report_deps, gnu_symbol_visibility: 'hidden'))
