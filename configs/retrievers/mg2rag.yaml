# The default. docs/configuration.md lists the settings that a copy of this file may add.
method: mg2rag
