package fold

import (
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
)

// Folder is the absolute path of the session's working folder, or empty if that is not known.
// It is spelled as on the session's own machine, so it may be a Windows path.
func (s *State) Folder() string { return s.WorkingFolder().Path }

// WorkingFolder is all that is known of where the session works now.
func (s *State) WorkingFolder() eventlog.Folder {
	setup := &s.f.Setup
	if setup.Folder != nil {
		folder := *setup.Folder
		if handed := s.f.Handover; handed != nil && handed.Worktree != "" {
			folder.Aliases = append(slices.Clip(folder.Aliases), handed.Worktree)
		}
		return folder
	}
	if setup.Recipe == "" {
		return eventlog.Folder{}
	}
	// The first release's command line recorded the workspace only in its recipe.
	var recipe struct {
		Run struct {
			Workspace string `json:"workspace"`
		} `json:"agentlog_run"`
	}
	_ = json.Unmarshal([]byte(setup.Recipe), &recipe) // another program's recipe can be any text
	return eventlog.Folder{Path: recipe.Run.Workspace}
}

// moveTo has the calls that wait judged again if the session now works in another folder, where they name other files.
func (s *State) moveTo(folder *eventlog.Folder) {
	if was := s.Folder(); was != "" && folder != nil && folder.Path != was {
		for i := range s.f.Batch {
			s.unjudge(&s.f.Batch[i])
		}
	}
}
