Parameters:
  # A default, as osls would send `stackParameters` with its first template too, which declares none.
  Email: {Type: String, Default: "${param:alarmEmail}"}

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref Email, none]]

Resources:
  Alarms:
    Type: AWS::SNS::Topic

  AlarmEmail:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref Alarms, Protocol: email, Endpoint: !Ref Email}

  DeadLetterAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A step failed five times over. The log of the function `step` says why.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

Outputs:
  Alarms: {Value: !Ref Alarms}
