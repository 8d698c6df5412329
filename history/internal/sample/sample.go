// Package sample makes events that use every stored field, for tests of stores.
package sample

import (
	"reflect"
	"time"

	"github.com/acpagent/acp-agent/history"
)

// awkward ends every string. JSON escapes much of it, and a database's text type may refuse the NUL.
const awkward = " \x00 \"<\\u0000>\" \r\n\t é 😀 \u2028 "

// Title is the title that [Events] give a session.
const Title = "Title" + awkward

// Events returns an event for each field of [history.Event], filled to any
// depth, and then some whose zero values differ from absent ones.
// It finds the fields by reflection, so that a new one is covered at once.
func Events() []history.Event {
	var events []history.Event
	for field := range reflect.TypeFor[history.Event]().Fields() {
		if field.Name == "Seq" || field.Name == "Time" || field.Name == "Damaged" {
			continue
		}
		var e history.Event
		fill(reflect.ValueOf(&e).Elem().FieldByIndex(field.Index), field.Name)
		events = append(events, e)
	}
	events = append(events,
		history.Event{Settings: &history.Settings{}},
		history.Event{Plan: &history.Plan{Steps: []history.PlanStep{}}},
		history.Event{Card: &history.Card{Exit: &history.Exit{}}},
		history.Event{Outcome: &history.Outcome{Usage: history.Usage{InputTokens: new(0), Cost: new(history.Cost(0))}}},
		history.Event{Message: &history.Message{Blocks: []history.Block{{Resource: &history.Resource{Content: new("")}}}}},
	)
	for i := range events {
		events[i].Seq = int64(i + 1)
		events[i].Time = time.Date(2026, time.January, 2, 3, 4, i, 678901000, time.UTC)
	}
	return events
}

// fill sets v to a value that depends only on its type and its field's name.
func fill(v reflect.Value, name string) {
	switch {
	case v.Type() == reflect.TypeFor[[]byte]():
		v.SetBytes(append([]byte{0, 0xff, 0xc0, '\n', 0x80}, name...))
	case v.Type() == reflect.TypeFor[[]history.Event](): // which would nest without end
		v.Set(reflect.ValueOf([]history.Event{{Seq: 1, Title: name}}))
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(int64(len(name)), 0).UTC()))
	case v.Kind() == reflect.String:
		v.SetString(name + awkward)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.Int64:
		v.SetInt(1<<60 + int64(len(name))) // too precise for a float64
	case v.CanInt():
		v.SetInt(int64(len(name)))
	case v.CanUint():
		v.SetUint(uint64(len(name)))
	case v.CanFloat():
		v.SetFloat(float64(len(name)) / 4)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), name)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), name)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(value, field.Name)
			}
		}
	default:
		panic("sample: no value for the field " + name + " of type " + v.Type().String())
	}
}
