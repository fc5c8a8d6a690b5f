embeds = []
entries = []
preset_files = []
foreach name : presets
  path = conf_folder / 'presets' / name + '.txt'
  symbol = name.underscorify()
  embeds += f'POSTERN_EMBED(preset_@symbol@, "@path@")'
  entries += f'{"@name@", preset_@symbol@()}'
  preset_files += files(path)
endforeach
preset_table = configure_file(input: 'shipped_presets.inc.in', output: 'preset_table.inc',
  configuration: {'EMBEDS': '\n'.join(embeds), 'ENTRIES': ', '.join(entries)})
# The compiler does not know that it reads the presets. This copy is renewed when one changes.
shipped_presets = custom_target(input: preset_table, output: 'shipped_presets.inc', depend_files: preset_files,
  command: ['cp', '@INPUT@', '@OUTPUT@'])

base64_source = files('base64.cpp')
allowlist_sources = files('allowlist.cpp', 'ceiling.cpp', 'grant.cpp', 'host.cpp', 'inspection_scope.cpp', 'keys.cpp',
  'mistakes.cpp', 'pattern.cpp', 'pattern_reach.cpp', 'policy.cpp', 'ports.cpp', 'presets.cpp', 'reader.cpp',
  'request_path.cpp', 'request_pattern.cpp', 'request_verdict.cpp', 'rule.cpp', 'target.cpp')
allowlist_sources += base64_source
allowlist = declare_dependency(
  link_with: static_library('allowlist', allowlist_sources, shipped_presets, cpp_pch: '../tools/precompiled/standard.h',
    dependencies: [deny, boost, crypto, re2, dependency('libidn2', static: is_static)]),
  dependencies: deny)
