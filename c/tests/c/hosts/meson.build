project('hosts', 'c', 'cpp',
  default_options: ['c_std=c99', 'cpp_std=c++17', 'warning_level=3', 'werror=true'])

threads = dependency('threads')
executable('c-host', 'host.c', dependencies: [dependency('shaderdump', static: true), threads])
executable('cpp-host', 'host.cpp', dependencies: [dependency('shaderdump', version: '>=0.1'), threads])
