package agentfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/strictyaml"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/team"
)

// Team is the part of an agent file that only the team command reads.
type Team struct {
	Planner   Role               `yaml:"planner" json:"planner"`
	Generator Role               `yaml:"generator" json:"generator"`
	Evaluator Role               `yaml:"evaluator" json:"evaluator"`
	Smoke     string             `yaml:"smoke" json:"smoke"`
	Attempts  strictyaml.Integer `yaml:"attempts" json:"attempts"`
	NoPlanner bool               `yaml:"no_planner" json:"no_planner"`
	NoSprints bool               `yaml:"no_sprints" json:"no_sprints"`
	NoResets  bool               `yaml:"no_resets" json:"no_resets"`
}

// safeSubset is the team's part of [Config.SafeSubset].
func (t Team) safeSubset() Team {
	return Team{Attempts: t.Attempts, NoPlanner: t.NoPlanner, NoSprints: t.NoSprints, NoResets: t.NoResets}
}

// teamPolicy is the shipped policy, with a budget for many sessions.
func teamPolicy() (*policy.Policy, error) {
	turns, turnsErr := policy.Set("budget.turns", "2000")
	sessions, sessionsErr := policy.Set("children.sessions", "2000")
	if err := errors.Join(turnsErr, sessionsErr); err != nil {
		return nil, err
	}
	return policy.MustParse(policy.Shipped()).With(turns, sessions)
}

// checkTeam rejects the keys that a team would ignore.
func (r *Config) checkTeam() error {
	for key, set := range map[string]bool{
		"tools": r.Tools != nil, "agents": len(r.Agents) > 0, "recheck": r.Recheck != "", "result": r.Result != "",
		"revisions": r.Revisions != nil, "questions": r.Questions,
		"progress": r.Progress, "progress_check": r.ProgressCheck != "", "memory": r.Memory != "",
		"a tool's name as its tool_choice": r.inheritable() != r.Settings,
	} {
		if set {
			return fmt.Errorf("the agent file has %s, which a team does not use", key)
		}
	}
	return nil
}

// addTeam prepares all of a team that needs no log. The generator gets the MCP tools, unless it names its own.
func (b *Built) addTeam(r *Config) error {
	if !r.IsTeam {
		return nil
	}
	t := &r.Team
	b.team = &team.Config{
		Workspace: r.Workspace, Smoke: t.Smoke, GoalCheck: r.GoalCheck, Attempts: int(t.Attempts),
		NoPlanner: t.NoPlanner, NoSprints: t.NoSprints, NoResets: t.NoResets,
		Protect: r.protected(), Secrets: b.Secrets,
		WorkspaceOptions: b.options,
	}
	agents := map[*Role]*runtime.Agent{&t.Planner: &b.team.Planner, &t.Generator: &b.team.Generator, &t.Evaluator: &b.team.Evaluator}
	for name, role := range r.roles {
		if role == &t.Planner && t.NoPlanner {
			continue
		}
		agent, err := b.agentOf(r, role)
		if err == nil && (role.Tools != nil || role == &t.Generator) {
			agent.Tools, err = selectTools(b.mcpTools, role.Tools)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		agent.Prompt = joinParagraphs(r.Prompt, role.Prompt)
		*agents[role] = agent
	}
	return r.checkTeam()
}

func joinParagraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

func (b *Built) openTeam(log eventlog.Log) error {
	b.team.Policy = b.Agent.Policy
	opened, err := team.Open(log, *b.team)
	if err != nil {
		return err
	}
	agent := opened.Agent()
	// The main prompt is recorded only through the agent.
	agent.Name, agent.Prompt, agent.Recipe = b.Agent.Name, b.Agent.Prompt, b.Agent.Recipe
	b.Agent, b.open = agent, append(b.open, opened)
	return nil
}
