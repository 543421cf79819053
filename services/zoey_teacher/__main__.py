from zoey.startup import tune_process

if __name__ == "__main__":
    tune_process()
    from zoey_teacher.service import Teacher

    Teacher.main()
