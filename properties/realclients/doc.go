// Package realclients tests agentlog with real third-party programs: Claude Code, Codex, and small agents on the OpenAI
// Agents SDK, LangGraph, the Vercel AI SDK and both providers' Go SDKs. The model behind them is scripted. The package
// has no code but tests.
//
// The tests run on Linux, and are skipped unless two variables are set. .ci/clients.sh installs what they name.
//
//	AGENTLOG_TEST_NODE_CLIENTS    a folder in which npm has installed testdata/node/package-lock.json
//	AGENTLOG_TEST_PYTHON_CLIENTS  a virtual environment with testdata/python/requirements.txt
//
// The tests and the programs share a network namespace that has only loopback. Each program gets a home of its own,
// and none of the user's variables.
package realclients
