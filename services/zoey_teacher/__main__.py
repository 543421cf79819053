from zoey_teacher.service import Teacher

Teacher.main()
