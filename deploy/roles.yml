# A role for each function, with only what that function calls.
Resources:
  WebhookRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: &lambda
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}]
      Policies:
        - PolicyName: webhook
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: &logging [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt WebhookLogGroup.Arn
              - &signal
                Effect: Allow # Not data/, which holds the runs, their patches and their transcripts.
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:UpdateItem]
                Resource: [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/heads"]
                Condition:
                  ForAllValues:StringLike: {dynamodb:LeadingKeys: [repo/*, requests/*, delivery/*]}
              - &wake {Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt Queue.Arn}
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: [!Sub "${self:custom.function}-sweep", !Sub "${self:custom.function}-slack"]
              - Effect: Allow
                Action: ssm:GetParameters
                Resource:
                  - !Sub "${self:custom.parameters}/FRANKIE_WEBHOOK_SECRET"
                  - !Sub "${self:custom.parameters}/FRANKIE_APP_ID"
                  - !Sub "${self:custom.parameters}/FRANKIE_APP_SLUG"
                  - !Sub "${self:custom.parameters}/FRANKIE_SLACK_SIGNING_SECRET"

  SlackRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: slack
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *logging, Resource: !GetAtt SlackLogGroup.Arn}
              - *signal
              - *wake
              - &app
                Effect: Allow
                Action: ssm:GetParameters
                Resource:
                  - !Sub "${self:custom.parameters}/FRANKIE_APP_ID"
                  - !Sub "${self:custom.parameters}/FRANKIE_PRIVATE_KEY"
                  - !Sub "${self:custom.parameters}/FRANKIE_GITHUB_API_URL"
              - {Effect: Allow, Action: ssm:GetParameters, Resource: !Sub "${self:custom.parameters}/FRANKIE_SLACK_USERS"}

  StepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: step
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *logging, Resource: !GetAtt StepLogGroup.Arn}
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:UpdateItem, dynamodb:ConditionCheckItem]
                Resource: !GetAtt Table.Arn
              - Effect: Allow
                Action: [s3:GetObject, s3:PutObject]
                Resource: !Sub "${Bucket.Arn}/*"
              - Effect: Allow # Without it, a missing object is "forbidden".
                Action: s3:ListBucket
                Resource: !GetAtt Bucket.Arn
              - Effect: Allow
                Action: [sqs:SendMessage, sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt Queue.Arn
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: [!Sub "${self:custom.function}-setup", !Sub "${self:custom.function}-work"]
              - Effect: Allow
                Action: ssm:GetParametersByPath
                Resource: [!Sub "${self:custom.parameters}", !Sub "${self:custom.parameters}/*"]
              - Effect: Allow # For FRANKIE_PROVIDER=bedrock. An inference profile can route to any region.
                Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
                Resource:
                  - !Sub "arn:${AWS::Partition}:bedrock:*::foundation-model/anthropic.*"
                  - !Sub "arn:${AWS::Partition}:bedrock:*:${AWS::AccountId}:inference-profile/*.anthropic.*"

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *logging, Resource: !GetAtt SweepLogGroup.Arn}
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:UpdateItem]
                Resource: [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/due"]
              - Effect: Allow # This and the next two are for retention.
                Action: [dynamodb:Scan, dynamodb:DeleteItem, dynamodb:ConditionCheckItem]
                Resource: [!GetAtt Table.Arn, !Sub "${Table.Arn}/index/heads"]
              - {Effect: Allow, Action: [s3:GetObject, s3:DeleteObject], Resource: !Sub "${Bucket.Arn}/store/*"}
              - {Effect: Allow, Action: s3:ListBucket, Resource: !GetAtt Bucket.Arn}
              - *wake
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !Sub "${self:custom.function}-step"
              - *app
              - {Effect: Allow, Action: ssm:GetParameters, Resource: !Sub "${self:custom.parameters}/FRANKIE_RETENTION_DAYS"}

  # Repository code can read the credentials of these two, so they are good for nothing, not even for logs.
  SetupRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: nothing
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{Effect: Deny, Action: "*", Resource: "*"}]

  WorkRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: network-interfaces
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow # Lambda itself uses these to join the VPC...
                Action: &interfaces
                  - ec2:CreateNetworkInterface
                  - ec2:DeleteNetworkInterface
                  - ec2:DescribeNetworkInterfaces
                  - ec2:DescribeSubnets
                  - ec2:AssignPrivateIpAddresses
                  - ec2:UnassignPrivateIpAddresses
                Resource: "*"
              - Effect: Deny # ...and only calls from inside the function carry this key.
                Action: *interfaces
                Resource: "*"
                Condition:
                  ArnEquals: {lambda:SourceFunctionArn: !Sub "${self:custom.function}-work"}
