# What an agent may do, and when it must stop. What this file does not say is off.
# Try a change on past sessions first: agentlog replay --policy policy.yaml

# Reads run. This is for any other call that no rule matches: allow, ask or deny.
default: ask

# The first rule that matches a call decides it. For example:
#
# rules:
#   - name: looking-around
#     tool: shell
#     when: runs_only(command, ["ls", "git status", "git diff"])
#     then: allow
#   - name: no-push
#     when: runs(command, "git push")
#     then: deny
#     message: Leave pushing to me.

budget:
  turns: 100
  warn_at: 0.8

# Child agents spend from the budget above, and their calls pass the rules above.
children: {depth: 3, sessions: 200}

# Each "then" lists escalating actions: the first for the first hit since the user spoke, and so on. The last repeats.
drift:
  # Tools that are meant to be called again and again, as for polling:
  # exempt: [wait_for_*]
  repeat: {count: 3, then: [remind, block, stop]}      # the same call with the same result
  cycle: {count: 3, then: [remind, block, stop]}       # A-B-A-B-A-B, or longer laps
  failures: {count: 6, then: [remind, replan, pause]}  # failed calls in a row
  stall: {turns: 12, then: [remind, replan, pause]}    # turns that bring nothing new

# In tokens. A known model has its own window; "window" sets one for any model.
# If the provider finds a request too long, it is compacted all the same.
context:
  default_window: 200000
  reserve: 32000       # for the reply and its reasoning
  compact_at: 0.8
  strategy: summarize  # or drop, or reset
  clip: 12000          # of one result; the model can read on

# For a model that is overloaded, rate-limited or out of reach. The waits grow from half a second to 30 seconds.
retry:
  within: 10m
  breaker: {failures: 10, cooldown: 20s}
