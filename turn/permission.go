package turn

// Mode is how much an agent may do without asking.
type Mode string

// The modes.
const (
	ModeAsk          Mode = "ask"          // reading inside the roots is free; the rest asks
	ModeAcceptEdits  Mode = "accept-edits" // edits inside the roots are free too
	ModePlan         Mode = "plan"         // nothing changes
	ModeAuto         Mode = "auto"         // edits and sandboxed commands are free
	ModeUnrestricted Mode = "unrestricted" // only deny rules and protected files stand in the way
)

// Modes lists the modes.
func Modes() []Mode { return []Mode{ModeAsk, ModeAcceptEdits, ModePlan, ModeAuto, ModeUnrestricted} }

// Rules decide on tool calls ahead of the mode. Their methods may be called concurrently.
type Rules interface {
	// Check rules on an access by a session that works in cwd.
	Check(cwd string, access Access) Ruling
	// Save keeps the Proposal of a [Ruling] for the project at cwd.
	Save(cwd string, rules []string) error
}

// Ruling is what [Rules] say of an access.
type Ruling struct {
	Decision Decision
	// Reason names the rule that denies, or says why the user must be asked.
	Reason string
	// Proposal is the rules that would allow an undecided access from now on, if any safely can.
	Proposal []string
}

// Decision is the verdict of a [Ruling].
type Decision int

// The decisions of a ruling.
const (
	Undecided Decision = iota // the mode decides
	Allow
	Deny
	MustAsk // in every mode
)
