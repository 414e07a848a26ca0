# With a broker running, from this folder:
#   fanfold run pipeline.yaml --input '{"broker": "mqtt://localhost:1883"}'
name: sensor-tags
description: Publishes each tag of a set of sensor readings to its own MQTT topic.
nodes:
  - name: Readings
    type: readFile
    config: { path: readings.json }

  - name: Each tag
    type: forEach
    config:
      sourceArray: '{{ $node["Readings"].result.tags }}'
      itemName: tag
      concurrency: 4
      errorMode: continueWithRetry
      resultMode: all
    body:
      - name: Publish
        type: mqttPublish
        config:
          url: '{{ $trigger.result.broker }}'
          topic: 'sensors/{{ $node["Readings"].result.site }}/{{ $key }}'
          value:
            value: '{{ $tag.value }}'
            unit: '{{ $tag.unit }}'
            takenAt: '{{ $node["Readings"].result.takenAt }}'
          qos: 1
          retain: true
