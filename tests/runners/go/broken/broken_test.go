package broken

import "testing"

func init() { panic("boom") }

func TestNeverRuns(t *testing.T) {}
