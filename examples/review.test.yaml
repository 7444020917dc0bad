version: 1

# These hold for every case that does not say otherwise.
inputs:
  change: Exports now run in the background
steps:
  review:
    output: {score: 9, problems: []}

cases:
  - name: a weak draft is written again
    steps:
      write:
        - output: {note: Async exports.}
        - output: {note: You can keep working while an export runs.}
      review:
        - output: {score: 4, problems: [Too terse]}
        - output: {score: 9, problems: []}
      approve: {choose: publish}
    expect:
      path: [write, review, write, review, approve]
      sent: {write: "- Too terse"}
      output: {note: You can keep working while an export runs., score: 9}

  - name: after three weak drafts a person decides
    steps:
      review:
        output: {score: 2, problems: [Unclear]}
      approve: {choose: drop}
    expect:
      path: [write, review, write, review, write, review, approve, dropped]
      failure: dropped the note

  - name: the editor's wish reaches the writer
    steps:
      approve:
        - {choose: revise, text: Mention the progress bar}
        - {choose: publish}
    expect:
      path: [write, review, approve, write, review, approve]
      sent: {write: "The editor asks: Mention the progress bar"}
