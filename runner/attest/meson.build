# Signed statements of runs, and checking them.
runner_sources += files('attestation.cpp', 'audit_check.cpp', 'envelope.cpp', 'redaction.cpp', 'review_digest.cpp')
