# A clinic's patients, and which reminder gets each to keep an appointment.
#
# The numbers are made up, as an illustration. worlds/routes explains every key.

arms: [text, call, letter]

attributes:
  age: {under_30: 20, 30_to_64: 48, over_64: 32}
  history: {first_visit: 25, reliable: 55, has_missed: 20}
  smartphone: {no: 15, yes: 85}

calendar:
  department: {general: 60, dental: 25, specialist: 15}

conditions:
  days_ahead:  # from the reminder to the appointment
    follows: department
    distribution: gamma
    mean: [3, 6, 12]
    deviation: [2, 3, 6]
    range: [0, 30]
    sets:
      imminent: [0, 0, 1, 3]
      soon:     [1, 3, 6, 10]
      distant:  [6, 10, 30, 30]
  hour:  # at which the reminder goes out
    mean: 14
    deviation: 3.5
    range: [8, 21]
    sets:
      working_day: [8, 8, 16, 18]
      evening:     [16, 18, 21, 21]

spread: 0.08
segments:
  - name: no smartphone
    when: {smartphone: no}
    means: {text: 0.45, call: 0.80, letter: 0.72}
  - name: have missed before
    when: {history: has_missed}
    means: {text: 0.50, call: 0.65, letter: 0.40}
  - name: older patients
    when: {age: over_64}
    means: {text: 0.68, call: 0.76, letter: 0.80}
  - name: everyone else
    means: {text: 0.80, call: 0.68, letter: 0.58}

rules:
  - when: {days_ahead: imminent}
    favour: [text, call]
    disfavour: letter
  - when: {days_ahead: distant}
    favour: letter
    disfavour: text
  - when: {hour: working_day}
    disfavour: call
  - when: {hour: evening}
    favour: call

sensitivity:
  history: {first_visit: 1.0, reliable: 0.5, has_missed: 1.0}
