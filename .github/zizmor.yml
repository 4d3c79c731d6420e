rules:
  unpinned-uses:
    config:
      policies:
        # GitHub's own actions and uv's go by release tag. Any other must be pinned to a commit.
        actions/*: ref-pin
        astral-sh/setup-uv: ref-pin
        "*": hash-pin
  # It asks for `uses: $/...`, which actionlint 1.7.12 refuses.
  self-repository:
    disable: true
