# An agent for: agentlog run --agent agent.yaml GOAL
# Paths are relative to this file. Keys come from the environment, never from here.

# anthropic:NAME, openai:NAME, or openai-chat:NAME for Chat Completions and compatible servers.
model: anthropic:claude-sonnet-4-6
# base_url: http://localhost:11434/v1
# fallback: {model: "openai:gpt-5"}

# How the model replies. Not every model takes every one, or all of them together.
# effort: high
# temperature: 0
# tool_choice: required

policy: policy.yaml
workspace: .

# prompt: |
#   You maintain this repository. Keep changes small.

# A command that says whether the goal is met. If it fails, the model gets its output and goes on.
# goal_check: go test ./...

# For a long task: the model reports its progress, and this command confirms each fact, which is in $AGENTLOG_FACT.
# With "progress: true" instead, a person does, by agentlog confirm.
# progress_check: go test ./...

# Facts that outlast a session, kept in the log under this name.
# memory: project

# The built-in tools, all on by default.
# tools: [read_file, list_files, search, write_file, edit_file, shell]

# Commands inherit no credentials but those that are named here. They are masked all the same.
# env: [GITHUB_TOKEN]

# On Linux, a command that no person has approved writes only in the workspace, a temporary folder and build caches,
# and cannot read your credentials. This lets it reach more.
# sandbox:
#   read: [~/.config/my-tool]
#   write: [../shared-output]

# mcp:
#   - name: tickets
#     command: [ticket-server, --stdio]

# Agents that this one can hand work to. Each call starts one in a clean context, under this agent's policy and budget.
# agents:
#   - name: scout
#     description: Finds things in the code, and reports where they are
#     tools: [read_file, list_files, search]

# For agentlog team. Each role may have a model, a prompt and a policy of its own.
# team:
#   evaluator: {model: "openai:gpt-5"}
#   attempts: 3

# Environment variables whose values are masked in the log, and kept from commands.
# secrets: [DATABASE_URL]
