package eventlog

import "strings"

const paragraphBreak = "\n\n"

// SetPrompt makes the prompt of the agent's own and the instructions that come with its tools.
func (s *Setup) SetPrompt(own, instructions string) {
	if own != "" && instructions != "" {
		own += paragraphBreak
	}
	s.Prompt, s.Instructions = own+instructions, instructions
}

// OwnPrompt is the prompt without the instructions that came with the tools.
func (s *Setup) OwnPrompt() string {
	if s.Instructions == "" {
		return s.Prompt
	}
	return strings.TrimSuffix(strings.TrimSuffix(s.Prompt, s.Instructions), paragraphBreak)
}
