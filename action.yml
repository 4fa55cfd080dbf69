name: harness gate
description: Hunts the tests that a pull request adds or edits, and fails if one is flaky
inputs:
  command:
    description: The command that runs the tests, such as `pnpm test`
    required: true
  base:
    description: The revision to compare with; by default the branch that is merged into
    default: ''
  min-margin:
    description: Fail only tests that break under a shorter delay than this, such as `100ms`
    default: ''
  budget:
    description: Stop after this long, such as `10min`
    default: ''
  working-directory:
    description: The folder in which the command runs
    default: .
outputs:
  status:
    description: The hunt's exit status; 0 is a pass, 1 a flaky test, 3 inconclusive
    value: ${{ steps.gate.outputs.status }}
runs:
  using: composite
  steps:
    - name: Install harnessctl
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
    - name: Hunt the changed tests
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: '"$GITHUB_ACTION_PATH/action/gate.sh"'
      env:
        GATE_COMMAND: ${{ inputs.command }}
        GATE_BASE: ${{ inputs.base }}
        GATE_MIN_MARGIN: ${{ inputs.min-margin }}
        GATE_BUDGET: ${{ inputs.budget }}
        GATE_QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        GATE_DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
