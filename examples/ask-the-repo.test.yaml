version: 1
cases:
  - name: the answer comes with its sources
    inputs: {question: "Where are timeouts applied?"}
    steps:
      researcher:
        output: {answer: In the main loop., sources: [src/run/workflow.rs]}
    expect:
      sent: {researcher: "Where are timeouts applied?"}
      output: {answer: In the main loop., sources: [src/run/workflow.rs]}
