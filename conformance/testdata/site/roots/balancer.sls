{{ grains['out'] }}/backends:
  file.serialize:
    - serializer: json
    - dataset: {{ salt['mine.get']('*', 'address') | json }}
