encryptionsalt: v1:eLA9Csaq+vM=:v1:X5sLAMv2JJWSTycA:NY/YVGFk9MaosAdcLh9/gTaJ/Z7mpA==
config:
  app:token:
    secure: v1:lkAy05Z54jtm8chD:CkbU0CiLn0iHUOlkhRagaXul+23+lzuEig==
  app:round: two
