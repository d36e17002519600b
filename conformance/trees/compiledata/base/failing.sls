fails-alone: test.fail_with_changes
