# `postern mcp`: one sandbox as a server of the Model Context Protocol.
cli_sources += files('commands.cpp', 'json_rpc.cpp', 'methods.cpp', 'server.cpp', 'tools.cpp')
