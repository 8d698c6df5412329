package rules_test

import (
	"fmt"
	"log"
	"os"

	"github.com/acpagent/acp-agent/turn"
	"github.com/acpagent/acp-agent/turn/rules"
)

func Example() {
	set, err := rules.New(rules.Options{Allow: []string{"run(git status)"}, Deny: []string{"run(git push *)"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, command := range []string{"git status", "git status && make", "git push origin"} {
		ruling := set.Check(os.TempDir(), turn.Access{Effect: turn.EffectExecute, Target: command})
		switch ruling.Decision {
		case turn.Allow:
			fmt.Println(command, "is allowed")
		case turn.Deny:
			fmt.Println(command, "is denied by", ruling.Reason)
		default:
			fmt.Println(command, "is left to the mode and the user")
		}
	}
	// Output:
	// git status is allowed
	// git status && make is left to the mode and the user
	// git push origin is denied by run(git push *)
}
