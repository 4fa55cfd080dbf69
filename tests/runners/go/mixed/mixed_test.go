package mixed

import "testing"

func TestPasses(t *testing.T) {}

func TestIsSkipped(t *testing.T) { t.Skip("for a reason") }

func TestFails(t *testing.T) {
	t.Run("inner", func(t *testing.T) { t.Error("boom") })
	t.Run("fine", func(t *testing.T) {})
	t.Error("boom")
}
