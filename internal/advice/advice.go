// Package advice lets an error of a tool call tell the model what to do about it, in words that the user is spared.
package advice

import (
	"errors"
	"fmt"
	"strings"
)

type advised struct {
	cause  error
	advice string
}

func (a *advised) Error() string { return a.cause.Error() + ". " + a.advice }
func (a *advised) Unwrap() error { return a.cause }

// Errorf is [fmt.Errorf] with a sentence of advice after the cause.
func Errorf(advice, format string, args ...any) error {
	return &advised{cause: fmt.Errorf(format, args...), advice: advice}
}

// Without returns the text of err without any advice, for the user.
func Without(err error) string {
	if a, ok := errors.AsType[*advised](err); ok {
		return strings.Replace(err.Error(), ". "+a.advice, "", 1)
	}
	return err.Error()
}
