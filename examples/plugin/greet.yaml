name: greet
description: Calls the countdown kind that executor.py serves.
inputs:
  name: {type: string, default: world}
steps:
  - id: greet
    plugin:
      kind: countdown
      config:
        name: ${{ inputs.name }}
        seconds: 3
    timeout: 10s
