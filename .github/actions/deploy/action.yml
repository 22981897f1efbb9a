name: Plumb
description: Previews a stack on a pull request, and updates it when the request is merged
inputs:
  stack:
    description: The stack's name
    required: true
  directory:
    description: The folder of the project
    default: .
  branch:
    description: The branch whose pushes update the stack. By default, the repository's default branch
    default: ${{ github.event.repository.default_branch }}
  comment:
    description: Whether to keep the preview in a comment on the pull request, which needs `pull-requests` write access
    default: "true"
  token:
    description: The token for the comment
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    - name: Build Plumb, unless it is on the PATH
      shell: bash
      run: |
        command -v plumb && exit
        cargo install --locked --path "$GITHUB_ACTION_PATH/../../.." --root "$RUNNER_TEMP/plumb"
        echo "$RUNNER_TEMP/plumb/bin" >>"$GITHUB_PATH"
    - name: Preview or update
      shell: bash
      working-directory: ${{ inputs.directory }}
      env:
        PULUMI_STACK: ${{ inputs.stack }}
        DEPLOYED_BRANCH: ${{ inputs.branch }}
      run: exec "$GITHUB_ACTION_PATH/deploy.sh"
    # A step of its own, so that the program never sees the token. A fork's token cannot write.
    - name: Comment
      if: >-
        !cancelled() && inputs.comment == 'true' && github.event_name == 'pull_request'
        && github.event.pull_request.head.repo.full_name == github.repository
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        MARK: "<!-- plumb ${{ inputs.directory }} ${{ inputs.stack }} -->"
      run: exec "$GITHUB_ACTION_PATH/comment.sh"
