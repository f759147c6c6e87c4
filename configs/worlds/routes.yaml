# The route world's travellers, climate, tastes and rules.
#
# The numbers are illustrative: plausible for a large city with cold winters, and measured
# nowhere. To change them, run `seedsweep init city --from worlds/routes`, edit city.yaml, and
# write `world: {kind: routes, description: city.yaml}` in a study.

arms: [public_transport, car, walking, taxi, bicycle]

# Each attribute is drawn on its own. The numbers are relative frequencies.
attributes:
  sex: {female: 51, male: 49}
  age: {young: 16, adult: 32, middle_aged: 41, senior: 11}
  marital_status: {single: 45, married: 55}
  income: {poor: 12, lower_middle: 26, middle: 38, upper_middle: 18, rich: 6}
  owns_car: {no: 55, yes: 45}

# Drawn like the attributes, but never shown to a policy. The conditions follow them.
calendar:
  month: {jan: 31, feb: 28, mar: 31, apr: 30, may: 31, jun: 30,
          jul: 31, aug: 31, sep: 30, oct: 31, nov: 30, dec: 31}
  weekday: {mon: 1, tue: 1, wed: 1, thu: 1, fri: 1, sat: 1, sun: 1}

# A condition is a draw with this mean and standard deviation, clipped to its range. With `chance`, it is
# drawn only that often, and is zero otherwise. Give one number, or one for each month or weekday.
#
# A fuzzy set [a, b, c, d] is a trapezoid: membership rises from a to b, and falls from c to d.
conditions:
  temperature:  # °C
    follows: month
    mean: [-5, -4, 2, 9, 16, 20, 23, 21, 15, 8, 2, -3]
    deviation: [6, 6, 5, 5, 5, 4.5, 4.5, 4.5, 4.5, 4.5, 5, 6]
    range: [-30, 40]
    sets:
      bitter:   [-30, -30, -16, -10]
      freezing: [-16, -10, -4, 0]
      cold:     [-4, 0, 4, 8]
      cool:     [4, 8, 10, 14]
      mild:     [10, 14, 16, 20]
      warm:     [16, 20, 23, 27]
      hot:      [23, 27, 29, 33]
      scorching: [29, 33, 40, 40]
  precipitation:  # mm a day
    follows: month
    distribution: gamma
    chance: [0.42, 0.38, 0.34, 0.31, 0.31, 0.33, 0.33, 0.33, 0.35, 0.39, 0.41, 0.44]
    mean: [3.5, 3.5, 3.5, 4, 6, 7.5, 8, 7.5, 6, 5.5, 4, 3.5]
    deviation: [3.5, 3.5, 3.5, 4, 6, 7.5, 8, 7.5, 6, 5.5, 4, 3.5]
    range: [0, 50]
    sets:
      dry:      [0, 0, 0.1, 1]
      drizzle:  [0.1, 1, 2, 4]
      rain:     [2, 4, 8, 14]
      downpour: [8, 14, 50, 50]
  wind:  # m/s
    follows: month
    distribution: gamma
    mean: [5.2, 5.2, 5, 4.6, 4.1, 3.7, 3.4, 3.4, 3.9, 4.6, 5, 5.3]
    deviation: [2.7, 2.7, 2.6, 2.4, 2.1, 1.9, 1.8, 1.8, 2, 2.4, 2.6, 2.8]
    range: [0, 25]
    sets:
      calm:     [0, 0, 1, 2.5]
      light:    [1, 2.5, 4, 5.5]
      moderate: [4, 5.5, 7, 9]
      strong:   [7, 9, 12, 15]
      gale:     [12, 15, 25, 25]
  traffic:  # 0 is empty roads, 10 a standstill
    follows: weekday
    mean: [5.5, 5.6, 5.7, 5.9, 6.5, 3.6, 2.6]
    deviation: 1.8
    range: [0, 10]
    sets:
      free:          [0, 0, 2, 4]
      slightly_slow: [2, 4, 4, 5.5]
      slow:          [4, 5.5, 5.5, 7]
      heavy:         [5.5, 7, 7, 8.5]
      jammed:        [7, 8.5, 10, 10]

# A user belongs to the first segment that matches. The standing preference for each arm is a
# normal draw around the segment's mean, with standard deviation `spread`, clipped to [0, 1].
spread: 0.12
segments:
  - name: well-off drivers
    when: {owns_car: yes, income: [upper_middle, rich]}
    means: {public_transport: 0.20, car: 0.75, walking: 0.30, taxi: 0.50, bicycle: 0.20}
  - name: young drivers
    when: {owns_car: yes, age: young}
    means: {public_transport: 0.45, car: 0.55, walking: 0.45, taxi: 0.30, bicycle: 0.45}
  - name: thrifty drivers
    when: {owns_car: yes, income: [poor, lower_middle]}
    means: {public_transport: 0.55, car: 0.55, walking: 0.40, taxi: 0.15, bicycle: 0.25}
  - name: family drivers
    when: {owns_car: yes, marital_status: married}
    means: {public_transport: 0.35, car: 0.70, walking: 0.35, taxi: 0.30, bicycle: 0.20}
  - name: single drivers
    when: {owns_car: yes}
    means: {public_transport: 0.40, car: 0.60, walking: 0.40, taxi: 0.35, bicycle: 0.30}
  - name: well-off passengers
    when: {income: [upper_middle, rich]}
    means: {public_transport: 0.40, car: 0.15, walking: 0.40, taxi: 0.70, bicycle: 0.30}
  - name: seniors on foot
    when: {age: senior}
    means: {public_transport: 0.65, car: 0.10, walking: 0.50, taxi: 0.30, bicycle: 0.10}
  - name: younger men without a car
    when: {age: [young, adult], sex: male}
    means: {public_transport: 0.50, car: 0.10, walking: 0.50, taxi: 0.25, bicycle: 0.60}
  - name: younger women without a car
    when: {age: [young, adult], sex: female}
    means: {public_transport: 0.55, car: 0.10, walking: 0.60, taxi: 0.30, bicycle: 0.45}
  - name: middle-aged commuters
    means: {public_transport: 0.65, car: 0.10, walking: 0.45, taxi: 0.35, bicycle: 0.30}

# These statements make one rule for each arm and each combination of sets: 8 × 4 × 5 × 5 × 5 =
# 4,000. The statements that match a combination vote, and the rule favours the arm, disfavours
# it, or on a tie does neither.
rules:
  - when: {temperature: [mild, warm], precipitation: dry, wind: [calm, light]}
    favour: [walking, bicycle]
    disfavour: taxi
  - when: {temperature: cool, precipitation: dry, wind: [calm, light, moderate]}
    favour: walking
  - when: {temperature: [bitter, freezing]}
    favour: [public_transport, car, taxi]
    disfavour: [walking, bicycle]
  - when: {temperature: cold}
    disfavour: bicycle
  - when: {temperature: [hot, scorching]}
    favour: [car, taxi]
    disfavour: [walking, bicycle]
  - when: {temperature: scorching}
    disfavour: public_transport
  - when: {precipitation: drizzle}
    disfavour: bicycle
  - when: {precipitation: [rain, downpour]}
    favour: [car, taxi]
    disfavour: [walking, bicycle]
  - when: {wind: [strong, gale]}
    favour: [public_transport, car, taxi]
    disfavour: [walking, bicycle]
  - when: {traffic: free}
    favour: [car, taxi]
  - when: {traffic: [heavy, jammed]}
    favour: public_transport
    disfavour: [car, taxi]
  - when: {traffic: [heavy, jammed], temperature: [cool, mild, warm], precipitation: dry}
    favour: [walking, bicycle]

# The rules move a preference by at most one standard deviation of all standing preferences,
# times this share.
sensitivity:
  age: {young: 1.0, adult: 0.85, middle_aged: 0.65, senior: 0.45}
