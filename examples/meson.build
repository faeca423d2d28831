executable('detect', 'detect.c', dependencies: abreast_dep)
