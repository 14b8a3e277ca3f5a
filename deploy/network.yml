# Where the model's commands and the checks run. There is no NAT and no internet gateway: the one route leads to S3.
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.0.0.0/24, EnableDnsSupport: true}

  Subnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.0.0.0/24
      AvailabilityZone: !Select [0, !GetAZs ""]

  Routes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}

  SubnetRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref Subnet, RouteTableId: !Ref Routes}

  SecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Nothing in, and only HTTPS out
      VpcId: !Ref Vpc
      SecurityGroupEgress: [{IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: 0.0.0.0/0}]

  S3Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      VpcId: !Ref Vpc
      VpcEndpointType: Gateway
      ServiceName: !Sub com.amazonaws.${AWS::Region}.s3
      RouteTableIds: [!Ref Routes]
      PolicyDocument: # No other bucket, so source cannot be sent to a stranger's.
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: "*"
            Action: s3:GetObject
            Resource: [!Sub "${Bucket.Arn}/sandboxes/*", !Sub "${Bucket.Arn}/environments/*"]
          - {Effect: Allow, Principal: "*", Action: s3:PutObject, Resource: !Sub "${Bucket.Arn}/sandboxes/*"}
