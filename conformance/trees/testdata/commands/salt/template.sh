echo {{ a }} {{ b }} {{ c }} {{ pillar.word }}
