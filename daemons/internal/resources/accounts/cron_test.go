package accounts

import (
	"regexp"
	"testing"
)

func TestACronFieldCannotAddALine(t *testing.T) {
	m := newMachine(t)
	for _, args := range []string{`name: "a\nb"`, `name: a, identifier: "a\nb"`, `name: a, hour: "1\n*"`, `name: a, minute: "* *"`, `name: a, special: "@daily\nb"`} {
		m.fails("cron.present", m.mine(args), "")
	}
	m.fails("cron.env_present", m.mine(`name: A, value: "a\n* * * * * b"`), "one line")
	m.has("calls", "")
	m.Converge("cron.present", m.mine(`name: a, comment: "# one\n* * * * * b\n"`))
	m.has("table", managedMark+"\n# # one\n# * * * * * b\n#  SALT_CRON_IDENTIFIER:a\n* * * * * a\n")
}

func TestCronEditsSettleAndLoseNothing(t *testing.T) {
	m := newMachine(t)
	m.Write(m.Dir+"/table", managedMark+"\nA = 1\n1\t2 * * *  tabbed  'a  b'\nnonsense\n# last\n")
	m.Converge("cron.present", m.mine("name: random, minute: random, hour: '9:11', identifier: null"))
	m.Converge("cron.env_present", m.mine("name: EMPTY"))
	m.Converge("cron.present", m.mine("name: job, special: '@daily'"))
	m.Converge("cron.present", m.mine("name: job, hour: 1"))
	m.Converge("cron.absent", m.mine("name: job"))
	want := `\nA=1\nEMPTY=""\n1 2 \* \* \* tabbed  'a  b'\n[1-5]?\d (9|10|11) \* \* \* random\nnonsense\n# last\n$`
	if got := m.read("table"); !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("the table is %q", got)
	}
}

func TestAnUnreadableCrontabIsNotReplaced(t *testing.T) {
	m := newMachine(t)
	m.program("crontab", "echo input/output error >&2; exit 1")
	m.fails("cron.present", m.mine("name: a"), "input/output error")
	m.has("calls", "crontab -l\n")
}
