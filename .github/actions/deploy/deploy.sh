#!/usr/bin/env bash
# Updates the stack for a push to the deployed branch. Any other event only previews.
set -euo pipefail
report=$RUNNER_TEMP/plumb-preview.md
rm -f "$report"
plumb install
if [[ $GITHUB_EVENT_NAME == push && $GITHUB_REF == "refs/heads/$DEPLOYED_BRANCH" ]]; then
  # With exec, a cancelled job's signal reaches Plumb, which then records the calls in flight.
  exec plumb up --yes --lock-timeout 30m --message "$GITHUB_SHA"
fi
trap '[[ ! -f $report ]] || cat "$report" >>"$GITHUB_STEP_SUMMARY"' EXIT
plumb preview --markdown "$report"
