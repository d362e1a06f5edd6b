package guardcmd

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/guard"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
)

// sessionHome is what a session's hooks must know before they can open its log. It is kept in a small file.
type sessionHome struct {
	// Folder is where the session began. Its project has the session's log, wherever the agent goes.
	Folder string `json:"folder"`
	// Credentials are the files there whose values are masked. Finding them takes too long to do for every call.
	Credentials []string `json:"credentials"`

	// seenFile is the session's [guard.Guard.SeenFile], which lies beside this file and lasts as long.
	seenFile string
}

// homeLifetime is how long such a file is kept after the user's last message in its session.
const homeLifetime = 90 * 24 * time.Hour

// homeOf returns the home of an event's session, whose file is in dir. Each message of the user's renews the file.
func homeOf(dir, client string, in *guard.Input) (home sessionHome, err error) {
	path := filepath.Join(dir, observed.Identity(client, in.Session))
	text, _ := os.ReadFile(path) // A file that is lost or broken is made again.
	known := json.Unmarshal(text, &home, loose.Lenient) == nil && home.Folder != ""
	home.seenFile = path + ".seen"
	if known && !in.IsPrompt() {
		return home, nil
	}
	_ = os.Chtimes(home.seenFile, time.Time{}, time.Now()) // A new session has none yet.
	if !known {
		if home.Folder = os.Getenv("CLAUDE_PROJECT_DIR"); home.Folder == "" || client != clients.ClaudeCode {
			home.Folder = cmp.Or(in.FirstFolder(client), in.Folder) // If the file was lost, the agent may have moved since.
		}
		if home.Folder, err = filepath.Abs(home.Folder); err != nil {
			return home, err
		}
		forgetOldHomes(dir)
	}
	home.Credentials = credential.FilesIn(home.Folder)
	text, _ = json.Marshal(&home, loose.Lenient) // It is plain data.
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = atomicfile.Write(path, text)
	}
	if err != nil {
		return home, fmt.Errorf("record the session's folder: %w", err)
	}
	return home, nil
}

func forgetOldHomes(dir string) {
	entries, _ := os.ReadDir(dir) // Old files only take up room.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > homeLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
