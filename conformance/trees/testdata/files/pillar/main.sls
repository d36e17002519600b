key:
  text: "from pillar"
  other: second
  data: {b: [1, {c: null}], a: "é"}
