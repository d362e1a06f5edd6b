// Package realservers tests agentlog against llama.cpp and Ollama, which serve a real model of 135 million parameters
// over all three APIs. It has no code but tests. They check protocol and invariants, and never how good a reply is.
//
// The tests run on Linux, and are skipped unless three variables are set. .ci/model-servers.sh installs what they name.
//
//	AGENTLOG_TEST_LLAMA_CPP  the program llama-server
//	AGENTLOG_TEST_OLLAMA     the program ollama
//	AGENTLOG_TEST_GGUF       SmolLM2-135M-Instruct, as a GGUF file
//
// The tests and the servers share a network namespace that has only loopback.
package realservers
