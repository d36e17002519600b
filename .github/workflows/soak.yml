name: Soak

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      duration:
        description: How long each scenario keeps up its load, such as 2m; with 1h, name at most four scenarios
        default: 10m
      scenarios:
        description: Scenarios, separated by commas; all of them if empty
      compare:
        description: 3008 or 3006, to play each scenario on that Python Salt too

permissions:
  contents: read

jobs:
  soak:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      # Three scenarios mount their own files in a user namespace, which
      # Ubuntu's AppArmor policy denies to an ordinary user.
      - name: Allow user namespaces
        run: |
          sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
          unshare --map-root-user --mount true

      # These stop before the job's limit, so that what they measured is still uploaded.
      - name: An hour of the main scenario
        if: github.event_name == 'schedule'
        timeout-minutes: 70
        run: make soak SCENARIOS=flood DURATION=1h

      - name: Soak
        if: ${{ !cancelled() }}
        timeout-minutes: 275
        env:
          DURATION: ${{ inputs.duration || '10m' }}
          SCENARIOS: ${{ inputs.scenarios }}
          COMPARE: ${{ inputs.compare }}
        run: make soak

      - name: Upload the report
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: soak-report-${{ github.run_attempt }}
          path: soak/results/
          if-no-files-found: error
          retention-days: 30
