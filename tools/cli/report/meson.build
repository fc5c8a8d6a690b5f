# `postern report`: audit logs are read, added up, put into words, and written in one of three formats.
report_sources = files('compose.cpp', 'html.cpp', 'log_lines.cpp', 'log_record.cpp', 'markdown.cpp', 'open_requests.cpp',
  'plain_text.cpp', 'remedy.cpp', 'report.cpp', 'rule_usage.cpp', 'subject_table.cpp', 'tally.cpp', 'timeline.cpp')
cli_sources += report_sources
