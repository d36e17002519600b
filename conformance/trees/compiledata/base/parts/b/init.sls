#!json
{"part-b": {"test.nop": []}}
