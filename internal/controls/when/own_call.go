package when

import (
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/agentlog/agentlog/internal/controls/files"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
)

// Paths lists the files that the call's arguments name, whatever it does with them.
func (s *Scope) Paths() ([]files.File, error) {
	if err := s.lackOfArguments(); err != nil {
		return nil, err
	}
	if found, isScript, err := s.innerFiles((*Scope).Paths); isScript {
		return found, err
	}
	return s.toolCall().Paths()
}

// Touched lists the files that the call reads or writes, by its arguments and by its command.
func (s *Scope) Touched() ([]files.File, error) {
	if found, isScript, err := s.innerFiles((*Scope).Touched); isScript {
		return found, err
	}
	line, err := s.command()
	if err != nil {
		return nil, err
	}
	return s.toolCall().Touched(line)
}

func (s *Scope) toolCall() toolcall.Call {
	return toolcall.Call{Tool: s.Call.Tool, Args: s.Call.Args, Effect: s.Effect, Folder: s.folder()}
}

// folder is the working folder as the policy that is being asked sees it.
func (s *Scope) folder() *files.Folder {
	if s.files.folder == nil {
		s.files.folder = files.NewFolder(s.State.WorkingFolder(), s.AncestorFolder())
	}
	return s.files.folder
}

// command reads the command of the scope's call, once.
func (s *Scope) command() (toolcall.Command, error) {
	if err := s.lackOfArguments(); err != nil {
		return toolcall.Command{}, err
	}
	if s.commandOnce == nil {
		found, err := toolcall.CommandOf(s.Call.Tool, s.Call.Args, s.folder().IsWindows())
		s.commandOnce = func() (toolcall.Command, error) { return found, err }
	}
	return s.commandOnce()
}

func (s *Scope) commandValue() ref.Val {
	found, err := s.command()
	if err != nil {
		return types.WrapErr(err)
	}
	return types.String(found.Text)
}
