#!/usr/bin/env bash
# Keeps one comment for each stack on the pull request, with its latest preview.
set -euo pipefail
report=$RUNNER_TEMP/plumb-preview.md
issues=repos/$GITHUB_REPOSITORY/issues
# Anybody can write the mark, and could edit a comment of their own afterwards.
ours='.[] | select(.user.type == "Bot" and (.body | startswith(env.MARK))) | .id'
earlier=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq "$ours" | tail -n 1)
if [[ $earlier ]]; then
  request=(--method PATCH "$issues/comments/$earlier")
else
  request=("$issues/$PULL_REQUEST/comments")
fi
{
  echo "$MARK"
  # An earlier preview must not stand for this commit.
  if [[ -f $report ]]; then cat "$report"; else echo "The preview could not start. See the job's log."; fi
} | gh api --silent "${request[@]}" --field body=@-
